(* what: the garbage collector walks a deep stack by its return addresses, and exceptions cut it *)
(* build: cp {src} {dir}/collector.ml *)
(* build: ocamlopt -g -inline 0 collector.ml -o {out} *)
exception Bottom of int

let rec build depth fail =
  if depth = 0 then (
    Gc.full_major ();
    if fail then raise (Bottom 7) else [])
  else
    let text = string_of_int depth in
    text :: build (depth - 1) fail

let attempt fail =
  try List.fold_left (fun sum text -> sum + String.length text) 0 (build 2000 fail)
  with Bottom code -> code

let () =
  let total = ref 0 in
  for round = 1 to 10 do
    total := !total + attempt (round mod 2 = 0)
  done;
  Printf.printf "total %d frames %d\n" !total (Printexc.raw_backtrace_length (Printexc.get_callstack 100))
