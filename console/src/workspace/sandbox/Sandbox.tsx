export default function Sandbox() {
  return null;
}
