import { handleControls } from "./controls.js";
import { handleForms } from "./forms.js";
import { handleKeyboard } from "./keyboard.js";
import { countArrival, pauseWhileInUse } from "./live/pausing.js";
import { refresh } from "./live/refresh.js";
import { followStreams } from "./live/streams.js";
import { handleMenus } from "./menus.js";
import { bindAddress } from "./paths.js";
import { handleChanges } from "./triage/changes.js";
import { handleDeleting } from "./triage/deleting.js";
import { handleDrafts } from "./triage/drafts.js";
import { handleMerging } from "./triage/merging.js";
import { keepPlace } from "./triage/place.js";
import { handleSelection } from "./triage/selection.js";
import { handleStatuses } from "./triage/statuses.js";

const { follows, polls } = document.querySelector("main").dataset;

bindAddress();
handleControls();
handleForms();
handleKeyboard();
handleMenus();
handleChanges();
handleDeleting();
handleDrafts();
handleMerging();
handleSelection();
handleStatuses();
keepPlace();
pauseWhileInUse();
if (document.getElementById("connection")) followStreams(JSON.parse(follows), countArrival);
// Polling also keeps relative times such as "5m ago" current.
if (Number(polls)) setInterval(refresh, polls * 1000);
