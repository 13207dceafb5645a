package io.tutti.internal.rpc;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Keys under a prefix in a Redis server. Neither its text nor its errors show the credentials. */
public record RedisUrl(
    boolean tls,
    HostPort server,
    int database,
    String prefix,
    Optional<String> user,
    Optional<String> password) {
  private static final String FORM =
      "redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/PREFIX][?db=NUMBER]";
  private static final Pattern SYNTAX =
      Pattern.compile(
          "(?i)redis(?<tls>s)?://(?:(?<user>[^:@/]*):(?<password>.*)@)?(?<server>[^/@?]+)"
              + "(?:/(?<prefix>.*?))?/*(?:\\?db=(?<database>\\d{1,9})/*)?");
  private static final String DEFAULT_PREFIX = "tutti";
  private static final int DEFAULT_PORT = 6379;

  /** Tells whether the text starts as such a URL does. */
  public static boolean isMeant(String text) {
    return text.strip().matches("(?is)rediss?:.*");
  }

  /** Reads a URL, or throws {@code IllegalArgumentException}. Opens no connection. */
  public static RedisUrl parse(String text) {
    Matcher parts = SYNTAX.matcher(text.strip());
    if (!parts.matches()) {
      throw new IllegalArgumentException("a Redis URL is " + FORM);
    }
    RedisUrl url =
        new RedisUrl(
            part(parts, "tls").isPresent(),
            server(parts.group("server")),
            part(parts, "database").map(Integer::parseInt).orElse(0),
            part(parts, "prefix").orElse(DEFAULT_PREFIX),
            part(parts, "user").map(RedisUrl::decode),
            part(parts, "password").map(RedisUrl::decode));
    if (part(parts, "database").isPresent()) {
      return url;
    } else if (isNumber(url.prefix)) {
      throw new IllegalArgumentException(
          ("%1$s/%2$s is ambiguous: write %1$s/%3$s?db=%2$s for Redis's database %2$s, or"
                  + " %1$s/%2$s?db=0 for the prefix \"%2$s\" in database 0, which is where a"
                  + " coordinator that accepted this URL has kept its state")
              .formatted(url.origin(), url.prefix, DEFAULT_PREFIX));
    } else if (url.prefix.contains("?")) {
      throw new IllegalArgumentException(
          "a Redis URL takes no option but ?db=NUMBER: remove the others, or end it with ?db=0 if"
              + " the question mark is part of its prefix");
    }
    return url;
  }

  @Override
  public String toString() {
    // What follows a question mark may have been meant as a password.
    String shown = prefix.replaceFirst("\\?.*", "?...");
    return origin() + "/" + shown + (database != 0 || isNumber(prefix) ? "?db=" + database : "");
  }

  private String origin() {
    return (tls ? "rediss://" : "redis://") + server;
  }

  private static boolean isNumber(String prefix) {
    return prefix.matches("\\d+");
  }

  private static Optional<String> part(Matcher parts, String name) {
    return Optional.ofNullable(parts.group(name)).filter(text -> !text.isEmpty());
  }

  @SuppressWarnings("UnusedException") // With the "@" forgotten, it would quote the password.
  private static HostPort server(String text) {
    try {
      return HostPort.parse(text.matches(".*:[^\\]]*") ? text : text + ":" + DEFAULT_PORT);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException("the host or the port is wrong: a Redis URL is " + FORM);
    }
  }

  @SuppressWarnings("UnusedException") // It quotes the password.
  private static String decode(String text) {
    try {
      return URLDecoder.decode(text.replace("+", "%2B"), UTF_8);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException("in a Redis URL's user and password, write % as %25");
    }
  }
}
