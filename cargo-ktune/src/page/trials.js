// One search's trials, and the table of them.

const PAGE = 50;

/** @typedef {{name: string, values: any[], digits: number[]}} Param */

class Trials {
  /** @param {{params: Param[], metrics: {name: string, values: number[]}[], time: number[], spent: number[], outcome: number[], outcomes: any[]}} columns */
  constructor(columns) {
    Object.assign(this, columns);
    this.all = [...this.time.keys()];
    this.passed = this.all.filter((trial) => this.time[trial] !== null);
    this.fastest = this.passed.reduce((best, trial) => (this.time[trial] < this.time[best] ? trial : best), this.passed[0]);
    this.varied = this.params.filter(({ digits }) => digits.some((digit) => digit !== digits[0]));
  }

  /** @param {number} trial */
  config(trial) {
    return Object.fromEntries(this.params.map(({ name, values, digits }) => [name, values[digits[trial]]]));
  }

  /** The trial of a configuration, or -1. @param {Record<string, any>} config */
  find(config) {
    return this.all.findIndex((trial) => this.params.every(({ name, values, digits }) => values[digits[trial]] === config[name]));
  }

  /** The parameters that vary, each with the share of the variance in log time that it explains alone; the greatest first. */
  importances() {
    const logs = this.passed.map((trial) => Math.log(this.time[trial]));
    const mean = logs.reduce((sum, log) => sum + log, 0) / logs.length;
    const total = logs.reduce((sum, log) => sum + (log - mean) ** 2, 0);
    const share = ({ values, digits }) => {
      const groups = values.map(() => [0, 0]);
      this.passed.forEach((trial, place) => {
        groups[digits[trial]][0] += logs[place] - mean;
        groups[digits[trial]][1] += 1;
      });
      return groups.reduce((sum, [offset, count]) => sum + (count && offset ** 2 / count), 0) / total || 0;
    };
    return (this.ranked ??= this.varied.map((param) => [param, share(param)]).sort((a, b) => b[1] - a[1]));
  }
}

/** @param {{status: string, message: string}} outcome */
function outcomeCell({ status, message }) {
  if (!message) return status;
  return html("details", {}, [html("summary", {}, [`${status}: ${clipped(message.split("\n")[0], 120)}`]), html("pre", {}, [message])]);
}

/** @param {Trials} trials @param {number} winner */
function trialTable(trials, winner) {
  const number = (show) => (value) => (value === null ? "" : show(value));
  const columns = [
    { name: "#", value: (trial) => trial + 1, show: String },
    ...trials.varied.map(({ name, values, digits }) => ({ name, value: (trial) => values[digits[trial]], show: String })),
    { name: "time", value: (trial) => trials.time[trial], show: number(duration) },
    ...trials.metrics.map(({ name, values }) => ({ name, value: (trial) => values[trial], show: number(figure) })),
    { name: "status", value: (trial) => trials.outcomes[trials.outcome[trial]].status, show: (_, trial) => outcomeCell(trials.outcomes[trials.outcome[trial]]) },
  ];
  const statuses = ["all", ...new Set(trials.outcomes.map(({ status }) => status))];
  const state = { column: trials.varied.length + 1, direction: 1, status: 0, page: 0 };
  const holder = html("div");

  const ordered = () => {
    const keys = trials.all.map(columns[state.column].value);
    const rows = trials.all.filter((trial) => !state.status || columns.at(-1).value(trial) === statuses[state.status]);
    // What has no value comes last either way.
    return rows.sort((a, b) => (keys[a] === null) - (keys[b] === null) || state.direction * ((keys[a] > keys[b]) - (keys[a] < keys[b])));
  };
  const change = (changes) => {
    Object.assign(state, { page: 0 }, changes);
    const rows = ordered();
    const heading = ({ name }, column) => {
      const isSorted = column === state.column;
      const click = () => change({ column, direction: isSorted ? -state.direction : 1 });
      return html("th", {}, [html("button", { click }, [name + (isSorted ? (state.direction > 0 ? " ▲" : " ▼") : "")])]);
    };
    const row = (trial) =>
      html("tr", { class: trial === winner ? "winner" : "" }, columns.map(({ value, show }) => html("td", {}, [show(value(trial), trial)])));
    const [first, last] = [state.page * PAGE, Math.min(rows.length, (state.page + 1) * PAGE)];
    const turn = (name, by, isPossible) => (isPossible ? html("button", { click: () => change({ page: state.page + by }) }, [name]) : null);
    holder.replaceChildren(
      html("table", {}, [html("tr", {}, columns.map(heading)), ...rows.slice(first, last).map(row)]),
      html("p", { class: "controls" }, [`${first + 1} to ${last} of ${rows.length}`, turn("Previous", -1, first > 0), turn("Next", 1, last < rows.length)]),
    );
  };
  change({});
  return card("Trials", "A heading sorts by its column.", [chooser("Status", statuses, 0, (status) => change({ status })), holder], "wide");
}
