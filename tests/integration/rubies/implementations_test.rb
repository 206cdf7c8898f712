require_relative '../support/compiling'
require_relative '../support/on_request'

# Rubies that are not CRuby are refused by name.
class ImplementationsTest < IntegrationTestCase
  include Compiling
  include OnRequest

  if ENV['MEMPROF_RUBIES']
    def test_jruby
      target = start(['jruby', '--dev', '--disable-gems', '-e', 'puts "ready"; STDOUT.flush; STDIN.gets'])
      %w[attach inspect].each { assert_fails 'runs JRuby, and memprof records only CRuby', _1, target.pid }
      refute_includes File.read("/proc/#{target.pid}/maps"), 'memprof'
    end
  end

  # Debian and conda-forge have no TruffleRuby, so this loads a library that has the name of one of its own.
  def test_truffleruby_although_it_exports_what_cruby_does
    library = compile('libtruffleruby.so', '-shared', '-fPIC', 'newobj/vm.c')
    target = start(['sh', '-c', 'echo ready; read line'], env: { 'LD_PRELOAD' => library })
    assert_untouched(target) { assert_fails 'runs TruffleRuby, and memprof records only CRuby', 'attach', target.pid }
  end
end
