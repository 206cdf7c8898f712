# Loads a file in each way that Ruby has. ARGV[0] is a folder with the generated files named below.
$LOAD_PATH.unshift(ARGV[0], File.expand_path('gems/widget-1.2.0/lib', __dir__))
if ENV['BOOTSNAP_CACHE_DIR']
  require 'bootsnap'
  Bootsnap.setup(cache_dir: ENV['BOOTSNAP_CACHE_DIR'], compile_cache_yaml: false, compile_cache_json: false)
end

require_relative 'catalog'
require 'required'
load File.join(ARGV[0], 'loaded.rb')
autoload :Autoloaded, 'autoloaded'
Autoloaded.name

if ENV['BOOTSNAP_CACHE_DIR']
  require 'zeitwerk'
  Zeitwerk::Loader.new.tap { |loader| loader.push_dir(File.join(ARGV[0], 'app')) }.setup
  Managed.name
end
