/** Add the Backchannel feedback channel to an MCP server, or report from any JavaScript code. */

export type { Options } from "./channel";
export { instrument } from "./instrument";
export type { Report } from "./reports";
export { flush, report, type ReportFields } from "./standalone";
