package io.tutti.internal.launch;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.util.JavacTask;
import io.tutti.TuttiException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;
import javax.tools.ToolProvider;

/**
 * Compiles a source file, and those beside it that it uses, by the rules of {@code java X.java}.
 */
final class SourceCompiler {
  private static final List<String> OPTIONS = List.of("-proc:none", "-Xprefer:source", "-g");

  private SourceCompiler() {}

  /** Compiles into a folder, with messages on standard error, and returns the main class. */
  static String compile(Path file, ClassPath classPath, Path output) throws IOException {
    JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
    if (compiler == null) {
      throw new TuttiException("this Java has no compiler: use a JDK, or give a jar");
    }
    try (StandardJavaFileManager files = compiler.getStandardFileManager(null, null, UTF_8)) {
      files.setLocationFromPaths(StandardLocation.CLASS_PATH, classPath.entries());
      files.setLocationFromPaths(StandardLocation.CLASS_OUTPUT, List.of(output));
      List<JavaFileObject> source = List.of(new AnyName(file));
      // Syntax errors are left for the compilation to report.
      var parser = (JavacTask) compiler.getTask(null, files, _ -> {}, OPTIONS, null, source);
      CompilationUnitTree unit = parser.parse().iterator().next();
      String prefix = unit.getPackageName() == null ? "" : unit.getPackageName() + ".";
      files.setLocationFromPaths(StandardLocation.SOURCE_PATH, List.of(sourceRoot(file, prefix)));
      if (!compiler.getTask(null, files, null, OPTIONS, null, source).call()) {
        throw new TuttiException(file + " does not compile");
      }
      return prefix + mainClass(unit, file);
    }
  }

  private static String mainClass(CompilationUnitTree unit, Path file) {
    return unit.getTypeDecls().stream()
        .filter(ClassTree.class::isInstance)
        .map(ClassTree.class::cast)
        .filter(SourceCompiler::declaresMain)
        .map(type -> type.getSimpleName().toString())
        .findFirst()
        .orElseThrow(() -> new TuttiException(file + " has no main method"));
  }

  private static boolean declaresMain(ClassTree type) {
    return type.getMembers().stream()
        .anyMatch(member -> member instanceof MethodTree m && m.getName().contentEquals("main"));
  }

  /** Returns the folder that the file's package starts in, or else the file's own. */
  private static Path sourceRoot(Path file, String packagePrefix) {
    Path folder = file.toAbsolutePath().resolveSibling("").normalize();
    Path packages = Path.of(packagePrefix.replace('.', '/'));
    return folder.endsWith(packages)
        ? folder.resolve("../".repeat(packages.getNameCount())).normalize()
        : folder;
  }

  /** A source file whose public class need not be named after it. */
  private static final class AnyName extends SimpleJavaFileObject {
    private final Path file;

    AnyName(Path file) {
      super(file.toUri(), Kind.SOURCE);
      this.file = file;
    }

    @Override
    public String getName() {
      return file.toString();
    }

    @Override
    public CharSequence getCharContent(boolean ignoreEncodingErrors) throws IOException {
      return Files.readString(file);
    }

    @Override
    public boolean isNameCompatible(String simpleName, Kind kind) {
      return kind == Kind.SOURCE && !simpleName.endsWith("-info");
    }
  }
}
