// Opening a camera or a microphone, and what to tell the user when that fails.

function explained(error, device) {
  switch (error.name) {
    case "NotAllowedError":
      return `The ${device} is blocked. Allow it for this page, beside the address bar, and try again.`;
    case "NotFoundError":
      return `No ${device} was found. Plug one in and try again, or use files.`;
    case "NotReadableError":
      return `The ${device} cannot be read. Another program may be using it.`;
    default:
      return `The ${device} did not start: ${error.message}`;
  }
}

// The device is released when `session.signal` is aborted.
export async function open(device, constraints, session) {
  const stream = await navigator.mediaDevices.getUserMedia(constraints).catch((error) => {
    throw new Error(explained(error, device));
  });
  const [track] = stream.getTracks();
  if (session.signal.aborted) track.stop();
  session.signal.throwIfAborted();
  session.signal.addEventListener("abort", () => track.stop());
  track.onended = () => session.fail(`The ${device} has stopped. Is it still plugged in?`);
  return stream;
}
