// The cards of one case, and the page around them.

const [MOST_MARKS, MOST_BANDS] = [500, 40];

/** The stored winner, or else the fastest trial. @param {any} tuned */
function winnerOf(tuned) {
  const { trials, winner } = tuned;
  if (winner || trials.fastest === undefined) return winner;
  return { config: trials.config(trials.fastest), time_ms: trials.time[trials.fastest], isUnverified: true };
}

const speedUp = (winner) => (winner?.default_time_ms && winner.time_ms ? winner.default_time_ms / winner.time_ms : null);

function headline(chapter, tuned) {
  const [winner, trials] = [winnerOf(tuned), tuned.trials];
  const spread = winner?.spread_percent === undefined ? "" : ` ±${winner.spread_percent}%`;
  const figures = [
    speedUp(winner) && [`${speedUp(winner).toFixed(2)}×`, "the default's speed"],
    winner?.time_ms && [duration(winner.time_ms) + spread, winner.isUnverified ? "fastest trial" : "winner"],
    winner?.default_time_ms && [duration(winner.default_time_ms), "default"],
    trials && [String(trials.all.length), `trials, of which ${trials.all.length - trials.passed.length} failed`],
    trials && [duration(trials.spent.reduce((sum, spent) => sum + spent, 0)), "spent on them"],
  ];
  const title = `${chapter.site} ${tuned.label} on ${chapter.device}`;
  return card(title, winner?.goal ? `Tuned for ${winner.goal}` : "", [
    html("code", {}, [winner ? assignments(winner.config) : "Every trial failed."]),
    html("div", { class: "figures" }, figures.filter(Boolean).map(([value, name]) => html("div", {}, [html("b", {}, [value]), html("span", {}, [name])]))),
    chapter.stale ? html("p", { class: "warning" }, ["The source has changed since this was tuned."]) : null,
    trials ? null : html("p", { class: "hint" }, ["This machine's journal has no trials of it."]),
  ], "wide");
}

/** @param {Trials} trials */
function progress(trials) {
  const [points, steps] = [[], []];
  let spent = 0;
  for (const trial of trials.all) {
    spent += trials.spent[trial];
    if (trials.time[trial] === null) continue;
    points.push([spent, trials.time[trial]]);
    if (!steps.length || trials.time[trial] < steps.at(-1)[1]) steps.push(points.at(-1));
  }
  const [x, y] = [across([0, spent], duration), up(points.map(([, time]) => time), duration)];
  const marks = [cloud(points, x, y), stairs([...steps, [spent, steps.at(-1)[1]]], x, y, "line best")];
  return card("Best so far", "Each trial's time, against the time that the search had taken.", [plot("Best so far", x, y, marks)]);
}

/** @param {Trials} trials */
function distribution(trials, winner) {
  const [times, bins] = [trials.passed.map((trial) => trials.time[trial]), 36];
  const x = across(times, duration);
  const [counts, width] = [Array(bins).fill(0), (RIGHT - LEFT) / bins];
  for (const time of times) counts[Math.floor((x.at(time) - LEFT) / width)] += 1;
  const y = scale([0, extent(counts)[1]], BOTTOM, TOP + 12, figure);
  y.ticks = y.ticks.filter(Number.isInteger);
  const bar = (count, bin) => svg("rect", { class: "mark", x: LEFT + bin * width, y: y.at(count), width: width - 1, height: BOTTOM - y.at(count) }, [tip(`${count} trials`)]);
  const at = x.at(winner.default_time_ms);
  const marker = at > LEFT && at < RIGHT ? [svg("path", { class: "line best", d: `M${at},${TOP + 6}V${BOTTOM}` }), label(at, TOP + 2, at > 380 ? "end" : "middle", "default")] : [];
  const near = times.filter((time) => time <= 1.1 * trials.time[trials.fastest]).length;
  return card("Distribution", `Trials by their time. Within 10% of the fastest: ${near} of ${times.length}.`, [plot("Distribution", x, y, [...counts.map(bar), ...marker])]);
}

/** @param {Trials} trials */
function importance(trials) {
  const ranked = trials.importances();
  const step = Math.max(18, Math.min(30, HEIGHT / ranked.length));
  const bars = ranked.flatMap(([{ name }, share], row) => [
    label(126, row * step + 15, "end", clipped(name, 20)),
    svg("rect", { class: "mark", x: 132, y: row * step + 4, width: Math.max(1, 245 * share), height: 14 }, [tip(name)]),
    label(137 + 245 * share, row * step + 15, "start", `${Math.round(100 * share)}%`),
  ]);
  const hint = "The share of the variance in log time that each explains alone, among the trials that were made.";
  return card("Which parameters matter", hint, [canvas("Importance", bars, Math.max(HEIGHT, ranked.length * step))]);
}

/** A parameter's values in order, with neighbours together where they are many: each band's name, and each digit's band.
 * @param {Param} param */
function bandsOf({ values, digits }) {
  const ordered = [...new Set(digits)].sort((a, b) => (values[a] > values[b]) - (values[a] < values[b]));
  const [size, names] = [Math.ceil(ordered.length / MOST_BANDS), []];
  for (let start = 0; start < ordered.length; start += size) {
    const members = ordered.slice(start, start + size).map((digit) => values[digit]);
    names.push(members.length > 1 ? `${members[0]}…${members.at(-1)}` : String(members[0]));
  }
  return [names, new Map(ordered.map((digit, place) => [digit, Math.floor(place / size)]))];
}

/** @param {Trials} trials */
function heatMap(trials) {
  const params = trials.importances().map(([param]) => param);
  const isSwitch = (place) => params[place].values.length < 3;
  const richest = [...params.keys()].sort((a, b) => isSwitch(a) - isSwitch(b));
  const draw = (...chosen) => {
    const [first, second] = chosen.map((place) => params[place]);
    const [[xs, columnOf], [ys, rowOf], best] = [bandsOf(first), bandsOf(second), new Map()];
    for (const trial of trials.passed) {
      const cell = columnOf.get(first.digits[trial]) * ys.length + rowOf.get(second.digits[trial]);
      best.set(cell, Math.min(best.get(cell) ?? Infinity, trials.time[trial]));
    }
    const [[low, high], width, height] = [extent([...best.values()]), (RIGHT - LEFT) / xs.length, (BOTTOM - TOP) / ys.length];
    const isRoomy = width > 44 && height > 16;
    const cells = xs.flatMap((a, column) =>
      ys.flatMap((b, row) => {
        const time = best.get(column * ys.length + row);
        if (time === undefined) return [];
        const [x, y, share] = [LEFT + column * width, BOTTOM - (row + 1) * height, Math.log(time / low) / Math.log(high / low) || 0];
        const about = `${first.name}=${a} ${second.name}=${b}: ${duration(time)}`;
        const text = isRoomy ? filled(label(x + width / 2, y + height / 2 + 4, "middle", duration(time)), { style: `fill: ${share < 0.5 ? "#111" : "#fff"}` }, []) : null;
        return [svg("rect", { x, y, width: width * 0.98, height: height * 0.96, fill: shade(share) }, [tip(about)]), text];
      }),
    );
    const some = (names, most, place) => names.map((name, index) => (index % Math.ceil(names.length / most) ? null : place(name, index)));
    return canvas("Heat map", [
      ...cells,
      ...some(xs, xs.length > 10 ? 6 : 10, (name, column) => label(LEFT + (column + 0.5) * width, BOTTOM + 16, "middle", clipped(name, 9))),
      ...some(ys, 12, (name, row) => label(LEFT - 6, BOTTOM - (row + 0.5) * height + 4, "end", clipped(name, 8))),
    ]);
  };
  return card("Two parameters", "The best time of each pair of values. Yellow is fastest.", withAxes(params.map(({ name }) => name), richest.slice(0, 2), draw));
}

/** @param {Trials} trials */
function pareto(trials, winner) {
  const measured = [{ name: "time", values: trials.time }, ...trials.metrics];
  const axes = measured.flatMap((axis) => [{ ...axis, sign: 1, label: axis.name }, { ...axis, sign: -1, label: `${axis.name}:max` }]);
  const declared = (winner.goal ?? "").split(",")[0].split(" and ").map((name) => axes.findIndex(({ label }) => label === name));
  const frontOf = (a, b) => {
    const known = trials.passed.filter((trial) => a.values[trial] !== null && b.values[trial] !== null);
    known.sort((p, q) => a.sign * (a.values[p] - a.values[q]) || b.sign * (b.values[p] - b.values[q]));
    const front = [];
    for (const trial of known) if (!front.length || b.sign * (b.values[trial] - b.values[front.at(-1)]) < 0) front.push(trial);
    return [known, front];
  };
  const draw = (...chosen) => {
    const [a, b] = chosen.map((place) => axes[place]);
    const [known, front] = frontOf(a, b);
    if (!known.length) return html("p", {}, ["No trial has both."]);
    const [x, y] = [[across, a], [up, b]].map(([make, { name, values }]) => make(known.map((trial) => values[trial]), name === "time" ? duration : figure));
    const point = (trial) => [a.values[trial], b.values[trial]];
    const marks = front.slice(0, MOST_MARKS).map((trial) => dot(x.at(a.values[trial]), y.at(b.values[trial]), "best", assignments(trials.config(trial))));
    return plot("Pareto front", x, y, [cloud(known.map(point), x, y), stairs(front.map(point), x, y, "line best"), ...marks]);
  };
  // A metric that only restates the time, as GFLOP/s does, trades nothing against it.
  const tradesOff = (axis) => {
    const [known, front] = frontOf(axes[0], axis);
    return new Set(known.map((trial) => trials.time[trial])).size > 1.5 * front.length;
  };
  const isDeclared = declared.length > 1 && declared.every((place) => place >= 0);
  const chosen = isDeclared ? declared : [0, axes.findIndex((axis, place) => place > 1 && axis.sign > 0 && tradesOff(axis))];
  if (chosen[1] < 0) return null;
  return card("Pareto front", "The trials that no other beats in both, whatever the bounds.", withAxes(axes.map(({ label }) => label), chosen, draw));
}

function bySize(chapter, show) {
  const size = ({ key }) => Object.values(key ?? {}).reduce((product, value) => product * value, 1);
  const cases = chapter.cases.map((tuned, place) => ({ tuned, place, winner: winnerOf(tuned) })).filter(({ winner }) => winner);
  cases.sort((a, b) => assignments(a.winner.defines ?? {}).localeCompare(assignments(b.winner.defines ?? {})) || size(a.tuned) - size(b.tuned));
  const configs = [...new Set(cases.map(({ winner }) => assignments(winner.config)))];
  const most = extent([1, ...cases.map(({ winner }) => speedUp(winner) ?? 0)])[1] * 1.3;
  const bar = (winner) => {
    const [length, doubt] = [(WIDTH * speedUp(winner)) / most, Math.min(0.3, winner.spread_percent / 100)];
    const whisker = svg("path", { class: "line best", d: `M${length * (1 - doubt)},8H${length * (1 + doubt)}` });
    return filled(canvas("Speed-up", [svg("rect", { class: "dim", width: length, height: 16 }), whisker], 16), { style: "width: 280px" }, []);
  };
  const row = ({ tuned, place, winner }) => {
    const colour = `color: oklch(0.65 0.16 ${(250 + 137 * configs.indexOf(assignments(winner.config))) % 360})`;
    const cells = [
      html("button", { click: () => show(place) }, [tuned.label]),
      html("code", {}, [html("span", { style: colour }, ["■ "]), assignments(winner.config)]),
      duration(winner.time_ms),
      speedUp(winner) ? `${speedUp(winner).toFixed(2)}× ±${winner.spread_percent}%` : "",
      speedUp(winner) ? bar(winner) : "",
    ];
    return html("tr", {}, cells.map((cell) => html("td", {}, [cell])));
  };
  const heading = html("tr", {}, ["case", "winner", "time", "speed-up", ""].map((name) => html("th", {}, [name])));
  return card("Winners by size", "Cases with the same winner have the same colour.", [html("table", {}, [heading, ...cases.map(row)])], "wide");
}

function render(chapters, chapterPlace, casePlace) {
  const chapter = chapters[chapterPlace];
  const [tuned, show] = [chapter.cases[casePlace], (place) => render(chapters, chapterPlace, place)];
  const [trials, winner] = [tuned.trials, winnerOf(tuned)];
  const hasTimes = trials?.passed.length > 0;
  const cards = [
    headline(chapter, tuned),
    hasTimes && progress(trials),
    hasTimes && distribution(trials, winner),
    hasTimes && trials.varied.length > 0 && importance(trials),
    hasTimes && trials.varied.length > 1 && heatMap(trials),
    hasTimes && trials.metrics.length > 0 && pareto(trials, winner),
    chapter.cases.length > 1 && bySize(chapter, show),
    trials && trialTable(trials, winner ? trials.find(winner.config) : -1),
  ];
  document.body.replaceChildren(
    html("header", {}, [
      html("h1", {}, ["ktune"]),
      chooser("Site", chapters.map(({ site, device }) => `${site} on ${device}`), chapterPlace, (place) => render(chapters, place, 0)),
      chapter.cases.length > 1 ? chooser("Case", chapter.cases.map(({ label }) => label), casePlace, show) : null,
    ]),
    html("main", {}, cards.filter(Boolean)),
  );
}

const chapters = JSON.parse(document.getElementById("data").textContent);
for (const tuned of chapters.flatMap(({ cases }) => cases)) tuned.trials &&= new Trials(tuned.trials);
render(chapters, 0, 0);
