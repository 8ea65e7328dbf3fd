// A socket that reconnects by itself, and says in the header how it is doing.

const SIGNED_OUT = 4401;

/** `path` is asked for at each connection, so that it can say where to resume from. */
export function listen(path, onEvent) {
  let failures = 0;
  const connect = () => {
    const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${path()}`);
    socket.onmessage = (message) => {
      failures = 0;
      show("live");
      onEvent(JSON.parse(message.data));
    };
    socket.onclose = ({ code }) => {
      if (code === SIGNED_OUT) return show("ended");
      show("away");
      // With jitter, so that a restarted server isn't met by every browser at once.
      setTimeout(connect, Math.min(250 * 2 ** failures++, 10_000) * (0.5 + Math.random()));
    };
  };
  connect();
}

function show(state) {
  const label = document.getElementById("connection");
  if (label.dataset.state === state) return;
  label.hidden = false;
  label.dataset.state = state;
  label.textContent = label.dataset[state];
}
