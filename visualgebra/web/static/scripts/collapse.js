// On a phone, all but the query box slides away while the user scrolls down, and comes back on the way up.

const FAR = 48; // pixels in one direction
const ROOM = 400; // pixels to scroll, without which the view would jump back once it has grown

let turn = 0; // where the scrolling last changed direction

addEventListener("scroll", ({ target }) => {
  if (!target.matches?.("#scroller, .of-concept")) return;
  const { scrollTop, scrollHeight, clientHeight } = target;
  const { classList } = document.body;
  const isCollapsed = classList.contains("collapsed");
  const isAtEnd = scrollHeight - clientHeight - scrollTop < 2; // which moves up as the view grows
  turn = isAtEnd && isCollapsed ? scrollTop : (isCollapsed ? Math.max : Math.min)(turn, scrollTop);
  if (scrollTop <= 0) classList.remove("collapsed");
  else if (Math.abs(scrollTop - turn) > FAR && scrollHeight - clientHeight > ROOM) classList.toggle("collapsed"), (turn = scrollTop);
}, true);

export const expand = () => document.body.classList.remove("collapsed");

document.querySelector("#query").addEventListener("focus", expand);
