import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.barriers.DistributedBarrier;
import org.apache.curator.retry.RetryOneTime;

/** Curator's DistributedBarrier: CuratorGate SERVERS PATH set|remove|wait. */
public final class CuratorGate {
    public static void main(String[] args) throws Exception {
        try (CuratorFramework client = CuratorFrameworkFactory.newClient(args[0], new RetryOneTime(100))) {
            client.start();
            DistributedBarrier barrier = new DistributedBarrier(client, args[1]);
            switch (args[2]) {
                case "set" -> barrier.setBarrier();
                case "remove" -> barrier.removeBarrier();
                default -> {
                    if (!barrier.waitOnBarrier(10, TimeUnit.MILLISECONDS)) {
                        System.out.println("shut");
                    }
                    barrier.waitOnBarrier();
                    System.out.println("open");
                }
            }
        }
    }
}
