import { useState } from "react";
import { useGet } from "../../api/queries";
import { Dialog } from "../../ui/dialogs";
import { Loaded } from "../../ui/states";
import type { Message } from "./history";

/** Those that the model was shown with a message. */
export function Images({ of, name }: { of: Message; name: string }) {
  const values = { run_id: of.run_id, step: of.step };
  const query = useGet("/runs/{run_id}/steps/{step}/images", values, {
    enabled: of.image_count > 0,
    fixed: true,
  });
  const [large, setLarge] = useState<string>();
  if (!of.image_count) return null;
  return (
    <div className="images">
      <Loaded query={query}>
        {({ items }) =>
          [...new Set(items.map((each) => `data:${each.media_type};base64,${each.base64}`))].map((source) => (
            <button key={source} type="button" onClick={() => setLarge(source)}>
              <img src={source} alt={name} />
            </button>
          ))
        }
      </Loaded>
      {large && (
        <Dialog title={name} wide onClose={() => setLarge(undefined)}>
          <img src={large} alt={name} />
        </Dialog>
      )}
    </div>
  );
}
