import type { Schemas } from "../../api/types";
import { State } from "../../ui/states";

export function Readiness({ of }: { of: Schemas["Check"][] }) {
  return (
    <ul className="readiness">
      {of.map(({ name, status, detail, fix }) => (
        <li key={name}>
          <div className="grow">
            <strong>{name}</strong> <small>{detail}</small>
            {fix && <pre className="output">{fix}</pre>}
          </div>
          <State value={status} />
        </li>
      ))}
    </ul>
  );
}
