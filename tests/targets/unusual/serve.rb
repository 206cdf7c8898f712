# What the programs in this folder share. `serve` answers each line with what its block makes of it.

class Widget; end
class Gadget; end

def serve
  $stdout.sync = true
  puts 'ready'
  while (line = $stdin.gets)
    puts yield(*line.split.map(&:to_i))
  end
end
