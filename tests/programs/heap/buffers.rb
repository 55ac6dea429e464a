def keep
  Array.new(4) { "x" * 5_000_000 }
end

$kept = keep
exit!(0)
