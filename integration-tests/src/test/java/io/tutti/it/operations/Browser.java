package io.tutti.it.operations;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.sun.security.auth.module.UnixSystem;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.net.URI;
import java.net.http.WebSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/** One tab of headless Chromium, driven by its DevTools protocol. The rig stops it. */
final class Browser {
  private static final String SPOILT =
      """
      [...document.querySelectorAll('html, .card > div')].filter(each => each.scrollWidth > each.clientWidth)
        .concat([...document.querySelectorAll('.name')].filter(each => each.getClientRects().length > 1 + each.textContent.length / 10))
        .map(each => each.textContent.slice(0, 80))
      """;

  private final Map<Integer, CompletableFuture<JsonObject>> replies = new ConcurrentHashMap<>();
  private final WebSocket socket;

  Browser(Rig rig) {
    Launch chromium =
        rig.command(Project.tool("chromium", "chromium").toString())
            .args("--headless", "--disable-gpu", "--disable-quic", "--no-first-run")
            .args("--disable-background-networking", "--disable-component-update", "--disable-sync")
            .args("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
            .args(
                "--window-size=1200,1000",
                "--hide-scrollbars",
                "--remote-debugging-port=0",
                "about:blank")
            .args("--user-data-dir=" + rig.folder().resolve("chromium"));
    if (new UnixSystem().getUid() == 0) {
      chromium.args("--no-sandbox"); // it refuses to start as root otherwise
    }
    String address = chromium.start().awaitErr("DevTools listening on ws://([^/]+)/").group(1);
    List<String> tabs =
        Probes.eventually("a tab")
            .until(
                () ->
                    Probes.findAll(
                        "\"type\": \"page\",[^}]*\"(ws://[^\"]+)\"",
                        Probes.get(address + "/json/list").body()),
                found -> !found.isEmpty());
    socket =
        Probes.HTTP
            .newWebSocketBuilder()
            .buildAsync(URI.create(tabs.getFirst()), new Replies())
            .join();
  }

  void open(String url) {
    call("Page.navigate", Map.of("url", url));
  }

  /** Returns the value of a JavaScript expression, as text. */
  String evaluate(String expression) {
    JsonObject result =
        call("Runtime.evaluate", Map.of("expression", "String(" + expression + ")"));
    if (result.has("exceptionDetails")) {
      throw new AssertionError(expression + " threw " + result);
    }
    return result.getAsJsonObject("result").get("value").getAsString();
  }

  /** Returns what a reader sees of an element, with single spaces between the words. */
  String text(String selector) {
    return evaluate(
            "[...document.querySelectorAll('%s')].find(each => each.checkVisibility())?.innerText ?? ''"
                .formatted(selector))
        .replaceAll("\\s+", " ");
  }

  /** Types into a form's field, and presses the form's button. */
  void submit(String field, String text) {
    evaluate("document.querySelector('%s').focus()".formatted(field));
    call("Input.insertText", Map.of("text", text));
    evaluate("document.activeElement.form.querySelector('button').click()");
  }

  /**
   * Saves a wide and a narrow picture under {@code target/screenshots}, for people to look at, and
   * asserts that at neither width is anything cut off or broken letter by letter.
   */
  void screenshots(String name) throws IOException {
    Path folder = Files.createDirectories(Path.of("target/screenshots"));
    for (int width : List.of(390, 1200)) {
      call(
          "Emulation.setDeviceMetricsOverride",
          Map.of("width", width, "height", 900, "deviceScaleFactor", 1, "mobile", false));
      String picture =
          call("Page.captureScreenshot", Map.of("captureBeyondViewport", true))
              .get("data")
              .getAsString();
      Files.write(folder.resolve(name + "-" + width + ".png"), Base64.getDecoder().decode(picture));
      assertThat(evaluate(SPOILT)).as("what is spoilt in %s at %s px", name, width).isEmpty();
    }
  }

  private synchronized JsonObject call(String method, Map<String, Object> parameters) {
    int id = replies.size();
    CompletableFuture<JsonObject> reply = new CompletableFuture<>();
    replies.put(id, reply);
    String request = new Gson().toJson(Map.of("id", id, "method", method, "params", parameters));
    socket.sendText(request, true).join();
    JsonObject answer = reply.orTimeout(Probes.DEADLINE.toSeconds(), TimeUnit.SECONDS).join();
    if (answer.has("error")) {
      throw new AssertionError(method + " failed: " + answer);
    }
    return answer.getAsJsonObject("result");
  }

  private final class Replies implements WebSocket.Listener {
    private final StringBuilder message = new StringBuilder();

    @Override
    public CompletionStage<?> onText(WebSocket from, CharSequence part, boolean last) {
      message.append(part);
      if (last) {
        JsonObject reply = JsonParser.parseString(message.toString()).getAsJsonObject();
        message.setLength(0);
        if (reply.has("id")) {
          replies.get(reply.get("id").getAsInt()).complete(reply);
        }
      }
      return WebSocket.Listener.super.onText(from, part, last);
    }
  }
}
