# Ends in the way that its input says.
$stdout.sync = true
puts 'ready'
way = $stdin.gets.chomp
KEPT = Array.new(1000) { Object.new }
case way
when 'exit' then exit 3
when 'exit!' then exit!(0)
when 'exec' then exec 'sh', '-c', 'echo replaced; read line'
else Process.kill(way, $$) && sleep
end
