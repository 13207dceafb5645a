package io.tutti.internal.worker.link;

import io.tutti.internal.worker.link.transport.Transport;

/** What a handshake yields. */
public record Connection(long peerId, String peerName, Transport transport) {}
