# Spends its time 3:1 in two methods, for as many seconds as the argument says. Tests find lines by their marks.
module Shop
  class Cart
    def heavy(count)
      i = 0
      i += 1 while i < count # heavy
    end

    def self.light(count)
      i = 0
      i += 1 while i < count # light
    end

    def fill(random)
      [random.rand(20_000..60_000)].each do |count| # each
        heavy(count * 3) # calls heavy
        Cart.light(count) # calls light
      end
    end
  end
end

def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

$stdout.sync = true
puts "ready"
cart = Shop::Cart.new
random = Random.new(1)
deadline = now + Float(ARGV[0])
cart.fill(random) while now < deadline # main
