package io.tutti;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * An immutable copy of nested maps and lists of tensors. It is walked with keys sorted, so that
 * ranks which filled their maps in different orders agree.
 */
final class TensorTree {
  /** Far above real use, and far below the stack's limit. It also stops a cycle. */
  private static final int MAX_DEPTH = 64;

  /** A tensor or container, with a path such as {@code $["layers"][2]}. */
  private record Node(String path, Object value) {}

  private final Object root;
  private final List<Node> nodes = new ArrayList<>();

  TensorTree(Object container) {
    this.root = copy(container, "$", 0, null);
  }

  private TensorTree(TensorTree structure, Iterator<Tensor> leaves) {
    this.root = copy(structure.root, "$", 0, leaves);
  }

  Object root() {
    return root;
  }

  List<Tensor> leaves() {
    return nodes.stream()
        .map(Node::value)
        .filter(Tensor.class::isInstance)
        .map(Tensor.class::cast)
        .toList();
  }

  /** Returns the same structure round other tensors, given in the order of {@link #leaves}. */
  TensorTree withLeaves(List<Tensor> leaves) {
    return new TensorTree(this, leaves.iterator());
  }

  /**
   * Returns what is at each path, in a form that ranks can compare.
   *
   * @param leaf describes a tensor, or refuses it with an {@code IllegalArgumentException}
   */
  Map<String, String> describe(Function<Tensor, String> leaf) {
    Map<String, String> description = new LinkedHashMap<>();
    for (Node node : nodes) {
      try {
        String container = node.value() instanceof Map ? "a map" : "a list";
        description.put(
            node.path(), node.value() instanceof Tensor tensor ? leaf.apply(tensor) : container);
      } catch (IllegalArgumentException e) {
        throw new IllegalArgumentException(e.getMessage() + ", at " + node.path(), e);
      }
    }
    return description;
  }

  private Object copy(
      @Nullable Object value, String path, int depth, @Nullable Iterator<Tensor> replacements) {
    if (value instanceof Tensor tensor) {
      Tensor leaf = replacements == null ? tensor : replacements.next();
      nodes.add(new Node(path, leaf));
      return leaf;
    } else if (!(value instanceof Map || value instanceof List)) {
      String found = value == null ? "null" : "a " + value.getClass().getName();
      throw new IllegalArgumentException(path + " is " + found + ", not a Tensor, Map or List");
    } else if (depth == MAX_DEPTH) {
      throw new IllegalArgumentException(
          "containers nest more than " + MAX_DEPTH + " deep, or hold themselves, at " + path);
    }
    nodes.add(new Node(path, value));
    if (value instanceof List<?> list) {
      List<Object> items = new ArrayList<>();
      for (Object item : list) {
        items.add(copy(item, path + "[" + items.size() + "]", depth + 1, replacements));
      }
      return Collections.unmodifiableList(items);
    }
    Map<?, ?> map = (Map<?, ?>) value;
    Map<String, Object> entries = new TreeMap<>();
    for (String key : map.keySet().stream().map(key -> keyAt(path, key)).sorted().toList()) {
      entries.put(key, copy(map.get(key), path + step(key), depth + 1, replacements));
    }
    return Collections.unmodifiableMap(entries);
  }

  /** Returns a key's part of a path, which UTF-8 can carry and which no other key has. */
  private static String step(String key) {
    StringBuilder step = new StringBuilder("[\"");
    for (int point : key.codePoints().toArray()) {
      if (point == '\n') {
        step.append("\\n");
      } else if (Character.getType(point) == Character.SURROGATE) {
        step.append("\\u").append(Integer.toHexString(point));
      } else {
        step.append(point == '\\' || point == '"' ? "\\" : "").appendCodePoint(point);
      }
    }
    return step.append("\"]").toString();
  }

  private static String keyAt(String path, @Nullable Object key) {
    if (key instanceof String text) {
      return text;
    }
    throw new IllegalArgumentException("the map at " + path + " has a key that is not a String");
  }
}
