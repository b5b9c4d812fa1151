/** The server keeps no series, so the plots hold what this window has seen. */

import { useEffect, useState } from "react";
import { t } from "../../i18n";
import { duration, megabytes, number } from "../../lib/format";
import { Plot, type Point, SPAN_MS } from "./Plot";
import type { Known } from "./surroundings";

type Sample = { at: number; cpu_s?: number | null; memory_mb?: number | null };

/** A shorter step would make the CPU's share mostly noise. */
const LEAST_STEP_MS = 1000;

/** Of the sandbox that was last looked at, from its start on. */
let kept = { life: "", samples: [] as Sample[] };

function useSamples({ status: { id, started_at, usage } }: Known, at: number): Sample[] {
  const [samples, setSamples] = useState<Sample[]>([]);
  useEffect(() => {
    const life = `${id} ${started_at}`;
    const recent = kept.life === life ? kept.samples.filter((each) => at - each.at <= SPAN_MS) : [];
    const due = at - (recent.at(-1)?.at ?? 0) >= LEAST_STEP_MS;
    kept = { life, samples: due ? [...recent, { at, ...usage }] : recent };
    setSamples(kept.samples);
  }, [id, started_at, usage, at]);
  return samples;
}

/** In percent of one CPU. */
function shares(samples: Sample[]): Point[] {
  return samples.flatMap(({ at, cpu_s }, place) => {
    const before = samples[place - 1];
    if (cpu_s == null || before?.cpu_s == null) return [];
    return { at, value: (100 * Math.max(cpu_s - before.cpu_s, 0)) / ((at - before.at) / 1000) };
  });
}

export function Usage({ status, inside, seenAt }: Known & { seenAt: number }) {
  const samples = useSamples({ status }, seenAt);
  const { cpu_s, memory_mb } = status.usage;
  const limit = megabytes(inside?.limits.memory_mb);
  const unmeasured = t("The backend {name} cannot measure this here.", { name: status.backend });
  return (
    <div className="columns">
      <Plot
        title="CPU"
        about={cpu_s == null ? unmeasured : t("{time} in all; 100% is one CPU", { time: duration(cpu_s) })}
        points={cpu_s == null ? undefined : shares(samples)}
        least={100}
        show={(value) => `${number(value)}%`}
      />
      <Plot
        title={t("Memory")}
        about={
          memory_mb == null
            ? unmeasured
            : limit
              ? t("With cached files; at most {limit}", { limit })
              : t("With cached files")
        }
        points={
          memory_mb == null ? undefined : samples.map((each) => ({ at: each.at, value: each.memory_mb ?? 0 }))
        }
        least={16}
        show={megabytes}
      />
    </div>
  );
}
