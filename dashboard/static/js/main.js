import { handleControls } from "./controls.js";
import { handleForms } from "./forms.js";
import { countArrival, pauseWhileInUse } from "./pausing.js";
import { handleKeyboard } from "./keyboard.js";
import { bindAddress } from "./paths.js";
import { refresh } from "./refresh.js";
import { handleSelection } from "./selection.js";
import { followStreams } from "./streams.js";
import { handleTriage } from "./triage.js";

const { follows, polls } = document.querySelector("main").dataset;

bindAddress();
handleControls();
handleForms();
handleKeyboard();
handleSelection();
handleTriage();
pauseWhileInUse();
if (document.getElementById("connection")) followStreams(JSON.parse(follows), countArrival);
// Polling also keeps relative times such as "5m ago" current.
if (Number(polls)) setInterval(refresh, polls * 1000);
