# Runs for ever in frames of several kinds, and writes a line once it does.
module Shop
  class Prices
    def self.weigh(size) = (1..20).map { |step| size * step }.last

    define_method(:total) { 50.times.sum { |number| [3, 1, 2].min_by { |item| Prices.weigh(item + number) } } }
  end
end

Thread.new { sleep }
Fiber.new do
  100.times { Shop::Prices.new.total }
  $stdout.syswrite("ready\n")
  loop { Shop::Prices.new.total }
end.resume
