// Thumbnails, a few at a time. A browser has six connections, and a save must not wait for one.

const AT_ONCE = 3;

const waiting = new Map();
let loading = 0;

export function load(image, address, onFailure) {
  waiting.set(image, { address, onFailure });
  go();
}

function go() {
  for (const [image, { address, onFailure }] of waiting) {
    if (loading === AT_ONCE) return;
    waiting.delete(image);
    if (!image.isConnected) continue; // it was scrolled past
    loading++;
    image.onload = image.onerror = ({ type }) => {
      if (type === "error") onFailure();
      loading--;
      go();
    };
    image.src = address;
  }
}
