(* Spends its time in an operator, whose name the compiler has to escape. *)
let[@inline never] ( +++ ) start rounds =
  let sum = ref start in
  for i = 1 to rounds do
    sum := (!sum * 3) + i
  done;
  !sum

let () = exit ((1 +++ 50_000_000) land 0)
