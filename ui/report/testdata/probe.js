// Runs once the page is laid out, and replaces it with what it found.
addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const visible = (e) => e.getBoundingClientRect().width > 0 && e.getBoundingClientRect().height > 0;
  const findings = {
    Injected: window.injected === true,
    Scripts: all("script:not(#probe)").length,
    Title: document.title,
    Text: document.body.innerText,
    Tags: [...new Set(all("*:not(#probe)").map((e) => e.localName))],
    Attributes: [...new Set(all("*").flatMap((e) => e.getAttributeNames()))],
    Links: all("[href]").map((e) => e.getAttribute("href")).filter((to) => !to.startsWith("#") || !document.getElementById(to.slice(1))),
    Style: [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules]).map((rule) => rule.cssText).join("\n"),
    Headings: all("section:first-of-type h3").map((e) => e.textContent),
    Drawn: Object.fromEntries(selectors.map((s) => [s, all(s).filter(visible).length])),
    Background: getComputedStyle(document.body).backgroundColor,
    Overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  };
  finish(findings);
});
