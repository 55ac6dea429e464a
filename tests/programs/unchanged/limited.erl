% Recurses in processes whose memory is limited, and prints which of them are killed.
-module(limited).
-export([main/0]).

descend(0) -> 0;
descend(Depth) -> 1 + descend(Depth - 1).

fate(Depth) ->
    Limit = #{size => 100000, error_logger => false},
    {_, Monitor} = spawn_opt(fun() -> descend(Depth) end, [monitor, {max_heap_size, Limit}]),
    receive {'DOWN', Monitor, _, _, Reason} -> Reason end.

main() ->
    io:format("~p~n~p~n", [[fate(Depth) || Depth <- lists:seq(10000, 80000, 5000)], file:list_dir(".")]),
    halt(3).
