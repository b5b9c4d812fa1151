import { t } from "../../i18n";
import { duration } from "../../lib/format";
import { Card } from "../../ui/layout";

export type Point = { at: number; value: number };

export const SPAN_MS = 300_000;
const LEAST_SPAN_MS = 30_000;
/** Nobody was looking during a longer step, and no line is drawn across it. */
const GAP_MS = 10_000;

type Props = {
  title: string;
  about: string;
  /** None for what cannot be measured. */
  points: Point[] | undefined;
  /** The scale's top, which doubles until all fits. */
  least: number;
  show: (value: number) => string | undefined;
};

export function Plot({ title, about, points, least, show }: Props) {
  if (!points) return <Card title={title} about={about} />;
  const last = points.at(-1);
  const end = last?.at ?? 0;
  const span = Math.max(end - (points[0]?.at ?? 0), LEAST_SPAN_MS);
  const peak = Math.max(0, ...points.map((each) => each.value));
  const top = least * 2 ** Math.max(Math.ceil(Math.log2(peak / least)), 0);
  const x = (point: Point) => 100 - (100 * (end - point.at)) / span;
  const line = (run: Point[]) => run.map((each) => `${x(each)},${100 - (100 * each.value) / top}`).join(" ");
  return (
    <Card
      title={title}
      about={about}
      actions={<strong className="plot-reading">{last ? show(last.value) : "–"}</strong>}
    >
      <div className="plot">
        <small>{show(top)}</small>
        <svg
          viewBox="0 0 100 100"
          preserveAspectRatio="none"
          role="img"
          aria-label={t("At most {value}", { value: show(peak) ?? "" })}
        >
          <path d="M0 0H100M0 50H100M0 100H100" />
          {unbroken(points).map((run) => (
            <g key={run[0].at}>
              <polygon points={`${x(run[0])},100 ${line(run)} ${x(run.at(-1) as Point)},100`} />
              <polyline points={line([run[0], ...run])} />
            </g>
          ))}
        </svg>
        <small className="row">
          <span className="grow">−{duration(Math.round(span / 1000))}</span>
          {t("Now")}
        </small>
      </div>
    </Card>
  );
}

function unbroken(points: Point[]) {
  const runs: [Point, ...Point[]][] = [];
  for (const point of points) {
    const run = runs.at(-1);
    if (run && point.at - (run.at(-1) as Point).at <= GAP_MS) run.push(point);
    else runs.push([point]);
  }
  return runs;
}
