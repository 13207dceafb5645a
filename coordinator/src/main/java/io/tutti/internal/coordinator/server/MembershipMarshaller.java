package io.tutti.internal.coordinator.server;

import io.grpc.MethodDescriptor;
import io.tutti.internal.proto.CoordinatorGrpc;
import io.tutti.internal.proto.Membership;
import java.io.ByteArrayInputStream;
import java.io.InputStream;

/**
 * Encodes a membership once for all its members, who are answered one after another. Encoding it
 * for each would cost the square of the group's size.
 */
final class MembershipMarshaller implements MethodDescriptor.Marshaller<Membership> {
  private long groupId;
  private byte[] encoded = {};

  /** Returns the RPC with its responses encoded by a marshaller of this kind. */
  static <Q> MethodDescriptor<Q, Membership> on(MethodDescriptor<Q, Membership> rpc) {
    return rpc.toBuilder().setResponseMarshaller(new MembershipMarshaller()).build();
  }

  @Override
  public synchronized InputStream stream(Membership membership) {
    if (membership.getGroupId() != groupId) {
      groupId = membership.getGroupId();
      encoded = membership.toByteArray();
    }
    return new ByteArrayInputStream(encoded);
  }

  @Override
  public Membership parse(InputStream stream) {
    return CoordinatorGrpc.getJoinMethod().parseResponse(stream);
  }
}
