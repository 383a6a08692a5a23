// Says so if the page was asked for with a token, since that was then the wrong one.

document.querySelector("[role=alert]").hidden = !new URLSearchParams(location.search).has("token");
