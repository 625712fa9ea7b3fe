// The address, which holds the view and its state, so that any link survives a reload.

const MOST_ORDERS = 4;
const orders = [];
let saving = 0;
// That of the view which shows. The browser's own changes first, and tells the page later.
let address = location.hash;

export function href(path, parameters = {}) {
  const query = new URLSearchParams(
    Object.entries(parameters).filter(([, v]) => v != null && v !== ""),
  );
  return `#${path}${String(query) && `?${query}`}`;
}

/** Calls `onMove` with the address that was left, once for any changes that came together. */
export function followAddress(onMove) {
  address = location.hash;
  addEventListener("hashchange", () => {
    const left = address;
    address = location.hash;
    if (address !== left) onMove(left);
  });
}

export function currentRoute() {
  const [path, query] = address.slice(1).split("?");
  const [view, argument] = path.split("/");
  return { path, view, argument, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** Notes a view's state in the address, without drawing again. */
export function remember(changes) {
  const { path, parameters } = currentRoute();
  const isLeaving = address !== location.hash;
  address = href(path, { ...parameters, ...changes });
  if (!isLeaving) history.replaceState(null, "", address);
}

/** For state that changes many times a second, since browsers limit how often the address may. */
export function rememberSoon(element, changes) {
  const { path } = currentRoute();
  clearTimeout(saving);
  saving = setTimeout(
    () => element.isConnected && currentRoute().path === path && remember(changes),
    150,
  );
}

/** Notes the links of a list, in the order in which the reader saw them. */
export function noteOrder(links) {
  orders.unshift(links);
  orders.length = Math.min(orders.length, MOST_ORDERS);
}

/** The links before and after this one, in the last list that had it, or else in `usual`. */
export function neighboursOf(link, usual) {
  const links = orders.find((one) => one.includes(link)) ?? usual;
  const at = links.indexOf(link);
  return [links[at - 1], links[at + 1]];
}
