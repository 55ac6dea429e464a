--  Spends its time in a subprogram of a nested package.
procedure Ada_Spin is
   type Word is mod 2**32;
   Sink : Word := 0 with Volatile;

   package Engine is
      procedure Turn (Rounds : Word);
   end Engine;

   package body Engine is
      procedure Turn (Rounds : Word) is
      begin
         for I in 1 .. Rounds loop
            Sink := Sink * 3 + I;
         end loop;
      end Turn;
   end Engine;
begin
   Engine.Turn (20_000_000);
end Ada_Spin;
