import { Component, type ReactNode } from "react";

type Props = {
  /** When this changes, the children are tried again. */
  of: unknown;
  instead: (error: unknown) => ReactNode;
  children: ReactNode;
};

/** Keeps what cannot be rendered from taking its surroundings with it. */
export class Boundary extends Component<Props, { error?: unknown }> {
  state = { error: undefined };

  static getDerivedStateFromError(error: unknown) {
    return { error };
  }

  componentDidUpdate({ of }: Props) {
    if (of !== this.props.of && this.state.error) this.setState({ error: undefined });
  }

  render() {
    return this.state.error ? this.props.instead(this.state.error) : this.props.children;
  }
}
