import { isAccepted, token } from "../api/http";
import { t } from "../i18n";
import { Field, Form } from "../ui/forms";
import { useTitle } from "../ui/layout";
import { Note } from "../ui/states";
import logo from "./logo.svg";
import { Preferences } from "./Preferences";

let tried = false;

function signIn(given: string) {
  tried = true;
  token.set(/^[ -~]+$/.test(given) ? given : "?"); // a header takes nothing else, and the server refuses this
}

/** The token leaves the address at once, so that it is not bookmarked or passed on. */
async function takeFromTheLink() {
  const given = /^#token=(.+)/.exec(location.hash)?.[1];
  if (!given) return;
  history.replaceState(null, "", location.pathname + location.search);
  const offered = new URLSearchParams(`token=${given.replaceAll("+", "%2B")}`).get("token") ?? "";
  // Any page can lead here, so a bad link must not end a session, with its unsaved work.
  if (!token.value || offered === token.value || (await isAccepted(offered))) signIn(offered);
}
void takeFromTheLink();
addEventListener("hashchange", takeFromTheLink);

export function signOut() {
  tried = false;
  token.set("");
}

export function SignIn() {
  useTitle(t("Sign in"));
  return (
    <main className="sign-in">
      <div className="card">
        <img src={logo} alt="" width={40} height={40} />
        <h1>{t("Sign in to Roost")}</h1>
        <Form verb={t("Sign in")} submit={(fields) => signIn(fields.token?.trim() ?? "")}>
          <Field
            label={t("Token")}
            hint={t("The command “roost console” prints a link that signs in by itself.")}
          >
            <input name="token" type="password" required autoComplete="current-password" />
          </Field>
          {tried && <Note tone="bad">{t("The server does not accept that token.")}</Note>}
        </Form>
      </div>
      <Preferences />
    </main>
  );
}
