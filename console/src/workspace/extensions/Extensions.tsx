export default function Extensions() {
  return null;
}
