"""A program that runs toulbar2 on the network in its input. It imports nothing of cavity, so that it starts at once."""

import pickle
import sys


def main() -> None:
    import pytoulbar2

    states, functions, ceiling, hint, backtracks = pickle.load(sys.stdin.buffer)
    network = pytoulbar2.CFN(ceiling, verbose=0)
    for variable, count in enumerate(states):
        network.AddVariable(f"x{variable}", range(count))
    for scope, costs in functions:
        network.AddFunction(scope, memoryview(costs).cast("q").tolist())
    for variable, state in enumerate(hint):
        network.CFN.wcsp.setBestValue(variable, state)
    network.Option.backtrackLimit = backtracks
    network.Solve(showSolutions=1)
    print("\nStopped" if network.Option.limited else "\nExhausted", flush=True)


if __name__ == "__main__":
    main()
