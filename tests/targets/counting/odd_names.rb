# ARGV has paths in hexadecimal, each of which gets code that allocates.
require_relative 'measured'

paths = ARGV.map { |hex| [hex].pack('H*').force_encoding('UTF-8') }
names = ["Caf\u00e9", "Caf\xE9".force_encoding('ISO-8859-1'), "Csi\u009b\u202e", 'NULL', 'Yes']
classes = names.map { |name| Object.const_set(name, Class.new) }

measured do
  paths.each { |path| eval('5.times { Object.new }', nil, path, 1) }
  classes.each { |klass| 7.times { klass.new } } # @classes
end
