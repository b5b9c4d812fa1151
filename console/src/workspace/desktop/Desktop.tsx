export default function Desktop() {
  return null;
}
