# Plays the scenes that the arguments name, after a first argument with the CPU seconds of each.
Warning[:experimental] = false
SECONDS = Float(ARGV.shift)

def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin(seconds = SECONDS)
  deadline = now + seconds
  while now < deadline
    i = 0
    i += 1 while i < 20_000
  end
end

module Mixin
  def mixed_in = eval("Tools.helper")
end

module Tools
  module_function

  def helper
    raise "caught"
  rescue RuntimeError
    "abc" =~ /b/
    lone = Object.new
    def lone.alone = Class.new { def nameless = spin }.new.nameless
    lone.alone
  end
end

class Outer
  class Größe
    include Mixin

    def self.build = new

    def initialize
      [1].each { [2].map { generated } }
    end

    define_method(:generated) { mixed_in }
  end
end

def names = Outer::Größe.build

# The call is on line 1,001 of a method with thousands of instructions.
eval("def long_method(x = 0)\n#{"x += 1\n" * 999}spin\n#{"x += 1\n" * 99}end", binding, "long.rb", 1)

def fibers
  fiber = Fiber.new { loop { in_fiber } }
  numbers = Enumerator.new { |out| loop { in_enumerator(out) } }
  100.times do
    fiber.resume
    numbers.next
  end
end

# Equal turns could run in lockstep with the timer.
def in_fiber = Fiber.yield(spin(rand * SECONDS / 50))
def in_enumerator(out) = out << spin(rand * SECONDS / 50)

def threads = [Thread.new { first_thread }, Thread.new { second_thread }].each(&:join)
def first_thread = 50.times { spin(SECONDS / 100); Thread.pass }
def second_thread = 50.times { spin(SECONDS / 100); Thread.pass }

def ractors
  [Ractor.new { first_ractor }, Ractor.new { second_ractor }].each { _1.respond_to?(:value) ? _1.value : _1.take }
end

def first_ractor = spin(SECONDS / 2)
def second_ractor = spin(SECONDS / 2)

def forks = Process.wait(fork { in_child })
def in_child = spin

def deep(left = 400) = left.zero? ? spin(SECONDS / 2) : [left].each { deep(left - 1) }
def too_deep(left = 5000) = left.zero? ? spin(SECONDS / 2) : too_deep(left - 1)

def sleeper = sleep(SECONDS)

def native
  require "./callback"
  released = Thread.new { without_lock }
  Callback.call_back { called_back }
  released.join
end

def called_back = spin
def without_lock = Callback.spin_unlocked(SECONDS)

# Each generation's number is in its names, its file and its lines. Then its code is freed, or moved.
def churn
  deadline = now + SECONDS
  number = 0
  while now < deadline
    number += 1
    eval(<<~CODE, TOPLEVEL_BINDING.dup, "gen#{number}.rb", number * 10)
      class Gen#{number}
        def run#{number}
          [1].each { spin(0.001) }
        end
      end
      Gen#{number}.new.run#{number}
      [1].each { spin(0.001) }
    CODE
    Object.send(:remove_const, "Gen#{number}")
    (number % 16).zero? ? GC.compact : GC.start(full_mark: false)
  end
end

ARGV.each { |scene| send(scene) }
