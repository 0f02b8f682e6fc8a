// Requests, and the samples that they carry. uploads.py describes the formats.

export const address = (path, query = {}) => `api/${path}?${new URLSearchParams(query)}`;

export async function request(path, query, options) {
  const response = await fetch(address(path, query), options).catch(() => {
    throw new Error("the studio does not answer: is `everspike studio` still running?");
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export async function post(path, query, samples = []) {
  const body = new FormData();
  for (const sample of samples) body.append("sample", sample);
  return (await request(path, query, { method: "POST", body })).json();
}

export function pixels(context) {
  const { width, height } = context.canvas;
  const { data } = context.getImageData(0, 0, width, height);
  return new Blob([data], { type: `sensor/pixels; width=${width}` });
}

export const sound = (chunks, rate) => new Blob(chunks, { type: `sensor/sound; rate=${rate}` });
