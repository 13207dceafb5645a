package io.tutti.internal.launch;

import com.google.common.base.Splitter;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** A class path, as the {@code java} command reads it. */
record ClassPath(String text) {
  static ClassPath of(String... parts) {
    return new ClassPath(String.join(":", Stream.of(parts).filter(it -> !it.isEmpty()).toList()));
  }

  /** Returns its jars and folders, with {@code folder/*} expanded. */
  List<Path> entries() throws IOException {
    List<Path> entries = new ArrayList<>();
    for (String part : Splitter.on(':').omitEmptyStrings().split(text)) {
      Path entry = Path.of(part).toAbsolutePath();
      Path folder = entry.resolveSibling("");
      if (entry.endsWith("*") && Files.isDirectory(folder)) {
        try (DirectoryStream<Path> jars = Files.newDirectoryStream(folder, "*.{jar,JAR}")) {
          jars.forEach(entries::add);
        }
      } else {
        entries.add(entry);
      }
    }
    return entries;
  }

  /** Tells whether it, or a jar that one of its manifests names, holds any of these files. */
  boolean hasAny(String... names) throws IOException {
    List<URL> urls = new ArrayList<>();
    for (Path entry : entries()) {
      urls.add(entry.toUri().toURL());
    }
    try (URLClassLoader loader = new URLClassLoader(urls.toArray(URL[]::new), null)) {
      return Stream.of(names).anyMatch(name -> loader.findResource(name) != null);
    }
  }
}
