# Usage: ruby ballast.rb OBJECTS MEBIBYTES
#
# Keeps that many small objects and that much in strings. Each line is a command.

class Ballast; end

MIB = 1 << 20
OBJECTS = Array.new(Integer(ARGV[0])) { Ballast.new }
STRINGS = Array.new(Integer(ARGV[1])) { 'x' * MIB }

$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  line.split(',').each do |step|
    command, count = step.split
    case command
    when 'rewrite' then STRINGS.each { |string| 0.step(MIB - 1, 4096) { |index| string.setbyte(index, 121) } }
    when 'name' then eval('Integer(count).times { OBJECTS << Ballast.new }', binding, 'long' * 200)
    when 'grow' then Integer(count).times { STRINGS << 'x' * MIB }
    when 'creep' then Integer(count).times { STRINGS << 'x' * MIB and sleep 0.005 }
    end
  end
  puts 'done'
end
