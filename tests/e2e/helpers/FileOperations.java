// FileOperations create PATH PATH | transfer SOURCE TARGET...: Java's ways to create and copy files.
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

public class FileOperations {
    static void transferFile(Path sourcePath, Path targetPath) throws Exception {
        try (var source = FileChannel.open(sourcePath);
             var target = FileChannel.open(targetPath, StandardOpenOption.CREATE_NEW,
                                           StandardOpenOption.WRITE)) {
            source.transferTo(0, source.size(), target);
        }
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("create")) {
            Files.createFile(Path.of(arguments[1]));
            Path.of(arguments[2]).toFile().createNewFile();
        } else {
            for (int i = 1; i < arguments.length; i += 2)
                transferFile(Path.of(arguments[i]), Path.of(arguments[i + 1]));
        }
    }
}
