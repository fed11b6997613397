// Runs before the page's own scripts, and notes each player with the address that its markup
// gave, since a script may change the one and replace the other.
(rules) => {
  const players = [];
  const noted = new WeakSet();
  const note = (element, address) => {
    const player = element.closest("video") ?? element;
    if (!address || noted.has(element)) return;
    noted.add(element);
    players.push({ element: player, parent: player.parentElement, address: address.trim() });
  };
  const look = (node) => {
    for (const [css, attribute] of rules) {
      const inside = node.querySelectorAll(css);
      for (const element of node.matches(css) ? [node, ...inside] : inside) {
        note(element, element.getAttribute(attribute));
      }
    }
  };
  new MutationObserver((changes) => {
    for (const { addedNodes } of changes) {
      for (const node of addedNodes) if (node instanceof Element) look(node);
    }
  }).observe(document, { childList: true, subtree: true });

  const names = (address, url) =>
    URL.parse(address, document.baseURI)?.href === URL.parse(url)?.href ||
    `https://${address}` === url;
  const find = (url) => {
    const player = players.find(({ address }) => names(address.split("#")[0], url));
    return [player?.element, player?.parent].find((element) => element?.isConnected);
  };
  const screens = (box) => (box.matches("video") ? [box] : [...box.querySelectorAll("video")]);
  const inView = (box) => {
    const { top, bottom } = box.getBoundingClientRect();
    return top < innerHeight && bottom > 0;
  };

  window.newsmillPlayers = {
    // What each video's own <video> elements play, and whether any other plays a stream.
    survey(urls) {
      const boxes = urls.map(find);
      const ours = boxes.map((box) => (box ? screens(box) : []));
      const others = [...document.querySelectorAll("video")].filter((v) => !ours.flat().includes(v));
      return {
        playing: ours.map((videos) => videos.map((video) => video.currentSrc || video.src)),
        foreign: others.map((video) => video.currentSrc || video.src),
        visible: boxes.map((box) => Boolean(box && inView(box))),
      };
    },
    show(url) {
      find(url)?.scrollIntoView({ block: "center", behavior: "instant" });
    },
    // Gives the point to click, unless a link or a notice lies there. Then it clicks by itself.
    press(url) {
      const box = find(url);
      if (!box) return null;
      const { x, y, width, height } = box.getBoundingClientRect();
      const point = [x + width / 2, y + height / 2];
      const top = document.elementFromPoint(...point);
      if (box.contains(top) && !top.closest("a[href]")) return point;
      (box.querySelector("button, [role=button]") ?? box).click();
      return null;
    },
  };
};
