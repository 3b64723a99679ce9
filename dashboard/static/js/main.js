import { handleControls } from "./controls.js";
import { handleForms } from "./forms.js";
import { countArrival, holdWhileInUse } from "./holding.js";
import { handleKeyboard } from "./keyboard.js";
import { refresh } from "./refresh.js";
import { handleSelection } from "./selection.js";
import { followStreams } from "./streams.js";
import { handleTriage } from "./triage.js";

const { follows, polls } = document.querySelector("main").dataset;

handleControls();
handleForms();
handleKeyboard();
handleSelection();
handleTriage();
holdWhileInUse();
if (document.getElementById("connection")) followStreams(JSON.parse(follows), countArrival);
// Also keeps "5m ago" true on a quiet page.
if (Number(polls)) setInterval(refresh, polls * 1000);
