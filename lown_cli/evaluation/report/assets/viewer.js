// An item's pictures, or its clip's frames, as large as the window, beside its answers.
const FRAME_MILLISECONDS = 200;
let slides = [];
let playing = null;

function showSlide(place) {
  const index = (place + slides.length) % slides.length;
  const { src, picture } = slides[index];
  const zoom = () => $("stage").classList.toggle("zoomed");
  const image = html("img", { src, alt: "", onclick: zoom });
  $("stage").replaceChildren(image);
  // Where the page had no room for a large picture, its file is used if it is still there.
  if (picture.original && !picture.isClip) {
    html("img", { onload: () => (image.src = picture.original), src: picture.original });
  }
  $("frame").value = index;
  const kind = picture.isClip ? "Sampled frame" : "Picture";
  const remark = "original" in picture ? " (embedded only small)" : "";
  $("place").textContent = slides.length > 1 ? `${kind} ${index + 1} of ${slides.length}${remark}` : `Click to zoom${remark}`;
  $("original").hidden = !picture.original;
  $("original").href = picture.original ?? "";
  [...$("strip").children].forEach((image, at) => image.classList.toggle("current", at === index));
}

function play(isOn) {
  clearInterval(playing);
  playing = isOn ? setInterval(() => showSlide($("frame").valueAsNumber + 1), FRAME_MILLISECONDS) : null;
  $("play").textContent = isOn ? "Pause" : "Play";
}

function stopAt(place) {
  play(false);
  showSlide(place);
}

function enlarge(places, first, said) {
  slides = places.flatMap((place) => {
    const picture = pictures[place];
    const urls = $(`large-${place}`)?.textContent.split(" ") ?? picture.small;
    return urls.map((src) => ({ src, picture }));
  });
  const { isClip } = slides[0].picture;
  $("frame").max = slides.length - 1;
  $("frame").hidden = $("strip").hidden = slides.length === 1;
  $("play").hidden = !isClip;
  $("strip").replaceChildren(...slides.map(({ src }, at) => html("img", { src, alt: "", onclick: () => stopAt(at) })));
  $("said").replaceChildren(...said);
  $("stage").className = "";
  showSlide(first);
  $("viewer").showModal();
  play(isClip);
}

$("play").onclick = () => play(playing === null);
$("frame").oninput = () => stopAt($("frame").valueAsNumber);
$("close").onclick = () => $("viewer").close();
$("viewer").onclose = () => play(false);
$("viewer").onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && event.target !== $("frame")) stopAt($("frame").valueAsNumber + step);
};

