// Exports three spans with the OpenTelemetry SDK for Node. The exporter is configured by its environment variables.
import { SpanKind, SpanStatusCode } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";

const provider = new TracerProvider({
  resource: resourceFromAttributes({ "service.version": "2.1.0" }),
  spanProcessors: [new BatchSpanProcessor({ exporter: new OTLPTraceExporter() })],
});
const tracer = provider.getTracer("shop");
const attributes = { "mcp.method.name": "tools/call", "gen_ai.tool.name": "get_quote", "mcp.session.id": "s1" };
const startTime = Date.now() - 1000;

const failed = tracer.startSpan("tools/call get_quote", { kind: SpanKind.SERVER, attributes, startTime });
failed.setStatus({ code: SpanStatusCode.ERROR });
failed.end(startTime + 250);
tracer.startSpan("tools/call get_quote", { kind: SpanKind.CLIENT, attributes }).end();
tracer.startSpan("tools/list", { kind: SpanKind.SERVER, attributes: { "mcp.method.name": "tools/list" } }).end();
await provider.shutdown();
console.log(failed.spanContext().traceId);
