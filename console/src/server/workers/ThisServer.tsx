import { Stethoscope } from "lucide-react";
import { useState } from "react";
import { call } from "../../api/http";
import { useGet } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Button } from "../../ui/actions";
import { Card, Facts, Table } from "../../ui/layout";
import { Tags } from "../../ui/lists";
import { Note, State } from "../../ui/states";

export function ThisServer() {
  const known = useGet("/system", {}).data;
  const [examined, setExamined] = useState<Schemas["System"]>();
  const system = examined ?? known;
  if (!system) return null;
  const { devices, overlays, backends } = system;
  return (
    <>
      <Card
        title={t("This server")}
        actions={
          <Button
            icon={Stethoscope}
            act={async () => setExamined(await call("get", "/system", { examine: true }))}
          >
            {t("Examine every backend")}
          </Button>
        }
      >
        <Facts
          of={[
            [t("Version"), system.version],
            [t("Provider"), system.provider],
            [t("Default backend"), system.default_backend],
            [t("Model"), system.model ?? t("No model is set")],
            [
              t("Devices"),
              <Tags
                key="devices"
                of={devices.offered.filter((each) => each.allowed).map((each) => each.name)}
              />,
            ],
            [t("Overlays"), <Tags key="overlays" of={overlays.map((each) => each.name)} />],
          ]}
        />
        {devices.problems.length > 0 && (
          <Note tone="warn">
            <p>{devices.problems.join("\n")}</p>
          </Note>
        )}
      </Card>
      {backends.map(({ name, checks }) => (
        <Checks key={name} title={t("The backend {name}", { name })} of={checks} />
      ))}
      {overlays.map(({ name, checks }) => (
        <Checks key={name} title={t("The overlay {name}", { name })} of={checks} />
      ))}
    </>
  );
}

function Checks({ title, of }: { title: string; of: Schemas["Check"][] }) {
  if (!of.length) return null;
  return (
    <Card title={title}>
      <Table head={[t("Check"), t("State"), t("Finding")]}>
        {of.map(({ name, status, detail, fix }) => (
          <tr key={name + detail}>
            <td className="nowrap">{name}</td>
            <td>
              <State value={status} />
            </td>
            <td className="finding">
              {detail}
              <small>{fix}</small>
            </td>
          </tr>
        ))}
      </Table>
    </Card>
  );
}
