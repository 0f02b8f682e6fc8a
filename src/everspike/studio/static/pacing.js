// Waiting, and keeping up by dropping work.

// Returns a function that asks for `task` to run. One runs at a time, and however often it is
// asked for meanwhile, just one more follows, so the task should take the newest input itself.
export function newestOnly(task) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await task();
      }
    } finally {
      running = false;
    }
  };
}

// Ends early if `signal` is aborted.
export function pause(seconds, signal) {
  return new Promise((resolve) => {
    setTimeout(resolve, 1000 * seconds);
    signal?.addEventListener("abort", resolve);
  });
}
