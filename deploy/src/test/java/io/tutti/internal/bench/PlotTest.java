package io.tutti.internal.bench;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.DType;
import io.tutti.Device;
import java.io.StringReader;
import java.util.List;
import java.util.OptionalLong;
import javax.xml.parsers.DocumentBuilderFactory;
import org.junit.jupiter.api.Test;
import org.w3c.dom.Element;
import org.w3c.dom.NodeList;
import org.xml.sax.InputSource;

class PlotTest {
  @Test
  void eachOperationIsALineThatSpansItsSizesAndTimes() throws Exception {
    String svg =
        Plot.draw(
            List.of(
                result(TimedOperation.ALLREDUCE, 1, 2e-6),
                result(TimedOperation.ALLREDUCE, 1024, 1e-4),
                result(TimedOperation.BARRIER, 0, 1e-5)));
    NodeList lines =
        DocumentBuilderFactory.newInstance()
            .newDocumentBuilder()
            .parse(new InputSource(new StringReader(svg)))
            .getElementsByTagName("polyline");
    assertThat(lines.getLength()).isEqualTo(2);
    assertThat(((Element) lines.item(0)).getAttribute("points")).isEqualTo("80.0,368.6 690.0,50.0");
    assertThat(((Element) lines.item(1)).getAttribute("points")).isEqualTo("80.0,237.5");
    assertThat(svg).contains(">allreduce<", ">barrier<", "UINT8 in live tensors on cpu");
  }

  private static Result result(TimedOperation operation, long bytes, double seconds) {
    Cell cell =
        new Cell(
            operation,
            bytes,
            OptionalLong.empty(),
            DType.UINT8,
            Device.cpu(),
            Cell.Mode.PLAN,
            Cell.Data.LIVE,
            Cell.Memory.TENSOR);
    return new Result(cell, 2, 1, seconds, List.of());
  }
}
