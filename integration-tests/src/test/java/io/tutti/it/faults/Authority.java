package io.tutti.it.faults;

import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.util.Map;

/** A certificate authority in a rig's folder. */
public record Authority(Rig rig, String name) {
  public static Authority create(Rig rig, String name) {
    Authority authority = new Authority(rig, name);
    authority.request(name);
    return authority;
  }

  /** Returns the variables of a process that has no certificate, and trusts this authority. */
  public Map<String, String> trust() {
    return Map.of("TUTTI_TLS_CA", file(name + ".pem"));
  }

  /** Returns the variables of a process whose certificate names this IP address. */
  public Map<String, String> issue(String holder, String address) {
    return issueTo(holder, "IP:" + address);
  }

  /** Takes subject alternative names, as OpenSSL does. */
  public Map<String, String> issueTo(String holder, String names) {
    request(
        holder,
        "-CA",
        file(name + ".pem"),
        "-CAkey",
        file(name + ".key"),
        "-addext",
        "subjectAltName=" + names,
        "-addext",
        "basicConstraints=CA:FALSE");
    return Map.of(
        "TUTTI_TLS_CA", file(name + ".pem"),
        "TUTTI_TLS_CERT", file(holder + ".pem"),
        "TUTTI_TLS_KEY", file(holder + ".key"));
  }

  private void request(String holder, String... options) {
    rig.command(Project.tool("openssl", "openssl").toString(), "req", "-x509", "-noenc")
        .args("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=" + holder)
        .args("-keyout", file(holder + ".key"), "-out", file(holder + ".pem"))
        .args(options)
        .succeed();
  }

  private String file(String fileName) {
    return rig.folder().resolve(fileName).toString();
  }
}
