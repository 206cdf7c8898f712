# "cycle PERIOD ROUNDS" allocates one Rare and then PERIOD - 1 of Common, over and over, and keeps the Rare.

class Rare; end
class Common; end
class Doomed; end
class Heir; end

$kept = []

def cycle(period, rounds)
  rounds.times do
    $kept << Rare.new # @rare
    (period - 1).times { Common.new } # @common
  end
end

# Lasting objects take over the slots of dead ones.
def take_over(count)
  Thread.new { Array.new(count) { Doomed.new }.clear }.join # @doomed
  GC.start
  count.times { $kept << Heir.new } # @heir
end

# Each class and its code die, and the next ones are born where they were.
def generations(count, objects)
  count.times do |number|
    Object.const_set("Brief#{number}", Class.new).name
    eval("#{objects}.times { Brief#{number}.new }", nil, "brief#{number}.rb")
    Object.send(:remove_const, "Brief#{number}")
    GC.start if number % 3 == 2
  end
end

def compact
  GC.compact if GC.respond_to?(:compact)
end

$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  name, *numbers = line.split
  Thread.new { send(name, *numbers.map(&:to_i)) }.join
  GC.start
  puts 'done'
end
