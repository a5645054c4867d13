import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Phaser;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.barriers.DistributedBarrier;
import org.apache.curator.framework.recipes.barriers.DistributedDoubleBarrier;
import org.apache.curator.retry.RetryOneTime;

/**
 * What crowd.c does, with Curator. One JVM serves the whole benchmark, so that it stays warm. It
 * reads one command a line, and ends each answer with an empty line:
 *
 * <pre>
 * connect SERVER...                              a session on each, in place of the earlier ones
 * prepare barrier|gate MEMBERS ROUNDS PAUSE_US   a fresh path for each round, made beforehand
 * run                                            the lines of crowd.c, or none if Curator hung
 * faults                                         how many early releases and hangs there have been
 * </pre>
 */
public final class CuratorCrowd {
    private static final long HANG_MS = 3000;
    private static final List<CuratorFramework> sessions = new ArrayList<>();
    private static final AtomicInteger earlyReleases = new AtomicInteger();
    private static int hangs;

    private interface Step {
        void take() throws Exception;
    }

    /** A round has two phases at a barrier, and one at a gate. */
    private final class Phase {
        final int straggler;
        final Step[] steps = new Step[size];
        final AtomicInteger arrivals = new AtomicInteger();
        final AtomicInteger releases = new AtomicInteger();
        Step setUp;
        long lastArrival;
        long lastRelease;

        Phase(int round)
        {
            straggler = round % size;
            phases.add(this);
        }

        void cross(int member) throws Exception
        {
            if (setUp != null) {
                meet();
                if (member == straggler)
                    setUp.take();
            }
            arrive(member);
            steps[member].take();
            if (arrivals.get() != size)
                earlyReleases.incrementAndGet();
            if (releases.incrementAndGet() == size) {
                lastRelease = System.nanoTime();
                phasesDone++;
            }
        }

        private void arrive(int member) throws InterruptedException
        {
            if (pauseUs > 0) {
                meet();
                if (member == straggler) {
                    othersArrived.acquire();
                    TimeUnit.MICROSECONDS.sleep(pauseUs);
                }
            }
            int arrived = arrivals.incrementAndGet();
            if (arrived == size)
                lastArrival = System.nanoTime();
            else if (pauseUs > 0 && arrived == size - 1)
                othersArrived.release();
        }
    }

    private final List<Phase> phases = new ArrayList<>();
    private final Semaphore othersArrived = new Semaphore(0);
    private final Phaser together;
    private final boolean gate;
    private final int size;
    private final long pauseUs;
    private volatile int phasesDone;

    private CuratorCrowd(boolean gate, int size, int rounds, long pauseUs) throws Exception
    {
        this.gate = gate;
        this.size = size;
        this.pauseUs = pauseUs;
        together = new Phaser(size);
        String batch = "/curator/" + UUID.randomUUID().toString().substring(0, 13);
        for (int round = 0; round < rounds; round++) {
            if (gate)
                prepareGate(batch + "-" + round, round);
            else
                prepareBarrier(batch + "-" + round, round);
        }
    }

    private static CuratorFramework sessionOf(int member)
    {
        return sessions.get(member % sessions.size());
    }

    private void prepareBarrier(String path, int round) throws Exception
    {
        sessionOf(0).create().creatingParentsIfNeeded().forPath(path, new byte[0]);
        Phase enter = new Phase(round);
        Phase leave = new Phase(round);
        for (int member = 0; member < size; member++) {
            var barrier = new DistributedDoubleBarrier(sessionOf(member), path, size);
            enter.steps[member] = barrier::enter;
            leave.steps[member] = barrier::leave;
        }
    }

    private void prepareGate(String path, int round)
    {
        Phase opening = new Phase(round);
        for (int member = 0; member < size; member++) {
            var barrier = new DistributedBarrier(sessionOf(member), path);
            opening.steps[member] = barrier::waitOnBarrier;
            if (member == opening.straggler) {
                opening.setUp = barrier::setBarrier;
                opening.steps[member] = barrier::removeBarrier;
            }
        }
    }

    private void meet() throws InterruptedException
    {
        together.awaitAdvanceInterruptibly(together.arrive());
    }

    private void runMember(int member)
    {
        try {
            meet();
            for (Phase phase : phases)
                phase.cross(member);
            meet();
        } catch (InterruptedException abandoned) {
            Thread.currentThread().interrupt();
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    private void run() throws InterruptedException
    {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < size; i++) {
            int member = i;
            threads.add(new Thread(() -> runMember(member)));
        }
        threads.forEach(Thread::start);
        for (Thread thread : threads) {
            while (thread.isAlive()) {
                int before = phasesDone;
                thread.join(HANG_MS + 2 * pauseUs / 1000);
                if (thread.isAlive() && phasesDone == before) {
                    threads.forEach(Thread::interrupt);
                    hangs++;
                    return;
                }
            }
        }
        for (int i = 0; i < phases.size(); i++) {
            System.out.print(phases.get(i).lastArrival + " " + phases.get(i).lastRelease);
            System.out.print(gate || i % 2 == 1 ? "\n" : " ");
        }
    }

    private static void connect(List<String> servers) throws InterruptedException
    {
        sessions.parallelStream().forEach(CuratorFramework::close);
        sessions.clear();
        for (String server : servers)
            sessions.add(CuratorFrameworkFactory.builder()
                             .connectString(server)
                             .ensembleTracker(false)
                             .retryPolicy(new RetryOneTime(100))
                             .build());
        sessions.forEach(CuratorFramework::start);
        for (CuratorFramework session : sessions)
            if (!session.blockUntilConnected(60, TimeUnit.SECONDS))
                throw new IllegalStateException("Curator cannot connect");
    }

    public static void main(String[] arguments) throws Exception
    {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        CuratorCrowd crowd = null;
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            List<String> words = List.of(line.split(" "));
            if (words.get(0).equals("connect"))
                connect(words.subList(1, words.size()));
            else if (words.get(0).equals("prepare"))
                crowd =
                    new CuratorCrowd(words.get(1).equals("gate"), Integer.parseInt(words.get(2)),
                                     Integer.parseInt(words.get(3)), Long.parseLong(words.get(4)));
            else if (words.get(0).equals("run"))
                crowd.run();
            else
                System.out.println(earlyReleases + "\n" + hangs);
            System.out.println();
        }
        System.exit(0);
    }
}
