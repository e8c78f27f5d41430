// Hosts ldavis.html. A new selection does not reload the iframe, so the λ slider keeps its value.
export default function ({ data, parentElement, setTriggerValue }) {
  const frame = parentElement.querySelector("iframe");
  frame.reportClick = (topic) => setTriggerValue("clicked", topic);
  frame.onload = () => frame.contentWindow.selectTopic?.(data.topic);
  if (frame.srcdoc === data.html) frame.onload();
  else frame.srcdoc = data.html;
}
