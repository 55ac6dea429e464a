% Spends three times as long in heavy/2 as in light/2, by their numbers of steps.
-module(ratio).
-export([main/0]).

heavy(0, Sum) -> Sum;
heavy(Steps, Sum) -> heavy(Steps - 1, (Sum * 31 + Steps) band 16#ffff). % hot line of heavy

light(0, Sum) -> Sum;
light(Steps, Sum) -> light(Steps - 1, (Sum * 31 + Steps) band 16#ffff). % hot line of light

rounds(0, Sum) -> Sum;
rounds(Left, Sum) -> rounds(Left - 1, light(1000000, heavy(3000000, Sum))).

main() -> rounds(80, 1), halt().
