// Keeps the end of a job's output in view, unless the reader has scrolled up.

{
  const output = document.querySelector(".output");
  const showEnd = () => (output.scrollTop = output.scrollHeight);
  let isFollowing = true;

  output.addEventListener("htmx:beforeSwap", () => {
    isFollowing = output.scrollHeight - output.scrollTop - output.clientHeight < 20;
  });
  new MutationObserver(() => isFollowing && showEnd()).observe(output, { childList: true });
  showEnd();
}
