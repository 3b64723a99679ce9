import { handleControls } from "./controls.js";
import { handleForms } from "./forms.js";
import { refresh } from "./refresh.js";
import { followStreams } from "./streams.js";

const { follows, polls } = document.querySelector("main").dataset;

handleControls();
handleForms();
if (document.getElementById("connection")) followStreams(JSON.parse(follows), () => true);
// Also keeps "5m ago" true on a quiet page.
if (Number(polls)) setInterval(refresh, polls * 1000);
